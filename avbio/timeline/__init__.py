"""How far the sound is out of step with the picture."""
