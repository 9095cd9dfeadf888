name: purta2025
citation: >-
  Purta, Mishra, Vadde, Bojjala, Jagarlamudi and Molokwu. Predictive Modelling for Diabetes Mellitus
  with Respect to Basic Medical History. WEBIST 2025, pp. 343-349. doi:10.5220/0013692100003985
# Cited figures, as [train, test]. Nothing is computed from them but differences for display.
published:
  none-rf: {accuracy: [0.759, 0.721], f1_weighted: [0.755, 0.716], mcc: [0.456, 0.420]}
  none-et: {accuracy: [0.756, 0.714], f1_weighted: [0.748, 0.710], mcc: [0.452, 0.420]}
  none-gb_classic: {accuracy: [0.754, 0.760], f1_weighted: [0.752, 0.754], mcc: [0.467, 0.455]}
  smote-rf: {accuracy: [0.819, 0.766], f1_weighted: [0.820, 0.750], mcc: [0.631, 0.457]}
  smote-et: {accuracy: [0.823, 0.734], f1_weighted: [0.822, 0.735], mcc: [0.639, 0.462]}
  smote-gb_classic: {accuracy: [0.785, 0.740], f1_weighted: [0.785, 0.745], mcc: [0.571, 0.390]}
  svm_smote-rf: {accuracy: [0.814, 0.753], f1_weighted: [0.804, 0.726], mcc: [0.606, 0.490]}
  svm_smote-et: {accuracy: [0.833, 0.734], f1_weighted: [0.833, 0.736], mcc: [0.644, 0.401]}
  svm_smote-gb_classic: {accuracy: [0.788, 0.760], f1_weighted: [0.787, 0.764], mcc: [0.583, 0.468]}
  smote_enn-rf: {accuracy: [0.961, 0.721], f1_weighted: [0.961, 0.726], mcc: [0.893, 0.427]}
  smote_enn-et: {accuracy: [0.960, 0.727], f1_weighted: [0.960, 0.733], mcc: [0.926, 0.463]}
  smote_enn-gb_classic: {accuracy: [0.941, 0.766], f1_weighted: [0.941, 0.771], mcc: [0.886, 0.508]}
