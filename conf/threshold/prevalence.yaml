method: prevalence
