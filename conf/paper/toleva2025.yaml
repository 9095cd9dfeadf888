name: toleva2025
citation: >-
  Toleva, Atanasov, Ivanov and Hooper. An Effective Methodology for Diabetes Prediction in the Case
  of Class Imbalance. Bioengineering 2025, 12(1), 35. doi:10.3390/bioengineering12010035
# Cited figures, as printed. Matrices are [TN, FP, FN, TP].
published:
  algorithm1: {matrix: [100, 20, 10, 62], accuracy: 0.8385, roc_auc: 0.9081}
  algorithm2: {matrix: [112, 20, 9, 51], accuracy: 0.8490, roc_auc: 0.8888}
  algorithm3: {matrix: [90, 14, 9, 41], accuracy: 0.8506, roc_auc: 0.9170}
  algorithm4: {matrix: [96, 0, 9, 95], accuracy: 0.9550, roc_auc: 0.9762}
  algorithm5: {matrix: [100, 0, 9, 91], accuracy: 0.9505, roc_auc: 0.9680}
