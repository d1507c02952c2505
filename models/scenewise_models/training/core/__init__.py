"""What every training stage uses: settings, data, the work folder and the optimisation loop."""
