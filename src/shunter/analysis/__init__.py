"""A static model of transforms: what each statement reads and writes, without running a job."""
