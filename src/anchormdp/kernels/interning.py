from anchormdp.kernels.graphs import mark_entered as mark_entered
