"""The web page, in Chromium on a loopback address and in Firefox over plain HTTP on another name."""
