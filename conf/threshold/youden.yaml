method: youden
