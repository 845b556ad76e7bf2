"""Tables, plots and the HTML page that evaluations fill."""
