"""Submit files, turned into the job ads that `condor_submit` would make."""
