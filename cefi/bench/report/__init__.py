"""Tables, figures and the HTML page, made from a suite's records alone."""
