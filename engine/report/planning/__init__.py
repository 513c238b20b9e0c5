"""What planners do with a finished run, whether in the workbench or in a workbook. No run is ever changed."""
