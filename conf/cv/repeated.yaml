outer_folds: 5
inner_folds: 5
repeats: 5
stratified: true
