design: site
outer_folds: 20  # maximum; with more sites than this, each fold holds several whole sites
inner_folds: 5
