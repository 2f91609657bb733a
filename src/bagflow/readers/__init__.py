"""From a slide, a CT volume or a feature file to instances."""
