loop_sources = files()
