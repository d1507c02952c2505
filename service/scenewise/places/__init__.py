"""Towns, regions and countries from GeoNames, with no network. NOTICE has the credit."""
