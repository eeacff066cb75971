"""What is kept of finished work: a run's result, the files and folders that hold results, and the journal."""
