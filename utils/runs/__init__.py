"""What a training job needs around its model: the loop, devices, run folders, tables, plots and flags."""
