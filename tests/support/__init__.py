"""What the tests share: videos with known pixels, tiny real models and a scripted server."""
