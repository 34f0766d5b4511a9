@echo off
rem Runs the command line from this checkout, installing it first if need be.
setlocal
if not defined PYTHON set PYTHON=python
"%PYTHON%" "%~dp0launch.py" plot,excel keenmeans %*
