ClusterId = 101
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 102
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 16000
xcount = 8

ClusterId = 103
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 104
ProcId = 0
Owner = "ops"
JobUniverse = 5
JobStatus = 4

ClusterId = 105
ProcId = 0
Owner = "genome"
JobUniverse = 5
JobStatus = 4
maxMemory = 64000
xcount = 8

ClusterId = 106
ProcId = 0
Owner = "genome"
JobUniverse = 5
JobStatus = 4
maxMemory = 64000
xcount = 8

ClusterId = 107
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 108
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 109
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 110
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 111
ProcId = 0
Owner = "genome"
JobUniverse = 5
JobStatus = 4
maxMemory = 64000
xcount = 8

ClusterId = 112
ProcId = 0
Owner = "vision"
JobUniverse = 5
JobStatus = 4
maxMemory = 32000
RequestGPUs = 1

ClusterId = 113
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 16000
xcount = 8

ClusterId = 114
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 115
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

ClusterId = 116
ProcId = 0
Owner = "vision"
JobUniverse = 5
JobStatus = 4
maxMemory = 32000
RequestGPUs = 1

ClusterId = 117
ProcId = 0
Owner = "vision"
JobUniverse = 5
JobStatus = 4
maxMemory = 32000
RequestGPUs = 1

ClusterId = 118
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 16000
xcount = 8

ClusterId = 119
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 16000
xcount = 8

ClusterId = 120
ProcId = 0
Owner = "astro"
JobUniverse = 5
JobStatus = 4
maxMemory = 4000

