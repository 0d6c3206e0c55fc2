"""Following a log and delivering it elsewhere."""
