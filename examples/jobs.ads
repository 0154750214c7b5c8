ClusterId = 41
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 1
Cmd = "train.sh"
RequestGPUs = 1
maxWallTime = 240

ClusterId = 42
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 1
Cmd = "reduce.sh"
xcount = 8
maxMemory = 12000
