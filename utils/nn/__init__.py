"""The Keras parts that both papers build on."""
