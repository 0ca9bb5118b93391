"""What the keys do. Imported on first use, so that the app paints without them."""
