"""Reading and writing files of ads, in each format that HTCondor's tools print."""
