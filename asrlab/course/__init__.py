"""The notebooks as a course: opening them, and copies for students and for the web."""
