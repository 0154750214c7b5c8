Owner = "alice"
RequestCpus = 8
RequestMemory = RequestCpus * 2000
Requirements = TARGET.Memory >= RequestMemory

Owner = "bob"
RequestCpus = 1
RequestMemory = 2500
Requirements = TARGET.Memory >= RequestMemory
