ClusterId = 1
Owner = "ada"
RequestCpus = 4

ClusterId = 2
Owner = "bob"
