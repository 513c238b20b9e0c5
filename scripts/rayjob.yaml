# A KubeRay RayJob for the nightly job, for KubeRay 1.6 or later. It has never been applied to a Kubernetes cluster.
#
# It needs the image that scripts/Dockerfile builds, and one secret:
#   kubectl create secret generic shelfcast-s3 --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: shelfcast-job
data:
  job.toml: |
    [data]
    sales = "s3://retail/sales/"
    tables = ["s3://retail/products.parquet"]
    keys = ["sku", "store"]
    date = "date"
    target = "units"
    attributes = ["category"]

    [forecast]
    horizon = 28

    [hierarchy]
    levels = [[], ["store"], ["category"], ["sku"]]

    [run]
    executor = "ray"
    address = "auto"
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: shelfcast-nightly
spec:
  entrypoint: python -m engine run /etc/shelfcast/job.toml --out s3://retail/forecasts --as-of yesterday
  shutdownAfterJobFinishes: true
  # A new attempt takes over the finished shards of the last. KubeRay cannot tell one exit status from another, so wrong
  # input and a held night are tried again too, to the same end.
  backoffLimit: 2
  activeDeadlineSeconds: 14400
  rayClusterSpec:
    rayVersion: "2.61.0" # The image's. KubeRay refuses authOptions without it.
    authOptions:
      mode: token # The operator makes a token, gives it to every container, and sends it in its own requests.
    headGroupSpec:
      rayStartParams:
        num-cpus: "0" # The head's cores are left to the driver, which fits the models and reconciles.
      template:
        spec:
          containers:
            - name: head
              image: &image registry.example.com/shelfcast:0.1.0
              env: &settings
                - { name: RAY_USAGE_STATS_ENABLED, value: "0" }
                - { name: RAY_USAGE_STATS_REPORT_URL, value: disabled }
              envFrom: &secrets
                - secretRef: { name: shelfcast-s3 }
              resources:
                limits: { cpu: "4", memory: 16Gi }
              volumeMounts:
                - { name: job, mountPath: /etc/shelfcast }
          volumes:
            - name: job
              configMap: { name: shelfcast-job }
    workerGroupSpecs:
      - groupName: shards
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                env: *settings
                envFrom: *secrets
                resources:
                  limits: { cpu: "8", memory: 24Gi }
