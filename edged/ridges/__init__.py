"""From a grey image to its ridges: FFT plans, filters, segmentation and the ridge field."""
