"""What the tests share. Importing this loads nothing, since programs/selftraced.py uses it too."""
