"""Keep results with their own samples and genes through renaming and removal."""
