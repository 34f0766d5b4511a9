@echo off
rem Runs the tests, installing what they need first. Arguments go to pytest.
setlocal
if not defined PYTHON set PYTHON=python
cd /d "%~dp0.."
"%PYTHON%" scripts\launch.py test pytest -q %*
