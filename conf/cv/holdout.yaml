test_share: 0.2
inner_folds: 5
repeats: 1
stratified: true
