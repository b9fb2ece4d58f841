"""Share runs among threads and processes, which must hold the same code as this one."""
