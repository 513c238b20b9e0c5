#!/usr/bin/env bash
# The nightly job, for cron. It is silent when the run succeeds, so that cron sends mail only about failures.
#
#   30 2 * * *  SHELFCAST=/opt/shelfcast/.venv/bin/shelfcast /opt/shelfcast/scripts/nightly.sh /srv/job.toml /srv/forecasts
#
# It expects yesterday's sales, and the night is held (status 3) without them. Where they arrive later, pass --as-of.
# Further arguments, such as --set, are passed on. Settings, from the environment:
#   SHELFCAST           the command (shelfcast)
#   SHELFCAST_ADDRESS   a Ray cluster's dashboard: submit there instead of running here
#   SHELFCAST_LOGS      the folder for logs (~/.local/state/shelfcast)
#   SHELFCAST_LOG_DAYS  how long logs are kept (30)
#   SHELFCAST_TRIES     attempts in all (3). Each resumes the one before. Wrong input, a held night and an alert are final
#   SHELFCAST_WAIT      seconds between attempts (200, which outlasts a killed run's lock in S3)
set -euo pipefail

if (($# < 2)); then
  echo "usage: nightly.sh JOB OUT [shelfcast options]" >&2
  exit 2
fi
job=$1 out=$2
shift 2

logs=${SHELFCAST_LOGS:-${XDG_STATE_HOME:-$HOME/.local/state}/shelfcast}
mkdir -p "$logs"
find "$logs" -maxdepth 1 -type f -name 'shelfcast-nightly-*.log' -mtime "+${SHELFCAST_LOG_DAYS:-30}" -delete
log=$logs/shelfcast-nightly-$(date +%Y%m%dT%H%M%S)-$$.log

verb=(run)
if [[ -n ${SHELFCAST_ADDRESS:-} ]]; then
  verb=(submit --address "$SHELFCAST_ADDRESS")
fi

for ((try = 1; ; try++)); do
  status=0
  "${SHELFCAST:-shelfcast}" "${verb[@]}" "$job" --out "$out" --as-of yesterday "$@" >>"$log" 2>&1 || status=$?
  if ((status == 0)); then
    exit 0
  elif ((status == 2 || status == 3 || try >= ${SHELFCAST_TRIES:-3})) || grep -q '^Results are in ' "$log"; then
    break
  fi
  echo "Attempt $try ended with status $status." >>"$log"
  sleep "${SHELFCAST_WAIT:-200}"
done

outcome="failed"
if ((status == 3)); then
  outcome="held the night"
fi
echo "shelfcast $outcome with status $status. The end of $log:" >&2
tail -n 30 "$log" >&2
exit "$status"
