method: mcc
