address: ???  # the scheduler, such as tcp://scheduler:8786
