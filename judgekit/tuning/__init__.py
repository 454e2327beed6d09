"""`probe` and `align`, which run judges to test and improve them."""
