"""Draws traces, for notebooks and for `wavetap view`. Only the modules that make figures import Bokeh."""
