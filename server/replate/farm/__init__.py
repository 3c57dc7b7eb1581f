"""Hand a job's plan to a render farm, as an Open Job Description template. The farm does the scheduling."""
