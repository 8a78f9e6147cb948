"""Paste HTML from standard input into LibreOffice Calc, and print the cells' kinds and contents.

It needs the system's Python, which has LibreOffice's `uno`. The argument is a folder for a profile.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import uno
import unohelper
from com.sun.star.connection import NoConnectException
from com.sun.star.datatransfer import DataFlavor, XTransferable

# Plain text/html would open a dialog, which nobody is there to answer.
WINDOWS_HTML = 'application/x-openoffice-html-simple;windows_formatname="HTML Format"'
HEADER = b"Version:0.9\r\nStartHTML:%010d\r\nEndHTML:%010d\r\n"


class Clipboard(unohelper.Base, XTransferable):
    def __init__(self, html):
        start = len(HEADER % (0, 0))
        self.html = HEADER % (start, start + len(html)) + html
        self.flavor = DataFlavor(WINDOWS_HTML, "HTML Format", uno.getTypeByName("[]byte"))

    def getTransferData(self, _):
        return uno.ByteSequence(self.html)

    def getTransferDataFlavors(self):
        return (self.flavor,)

    def isDataFlavorSupported(self, flavor):
        return flavor.MimeType == self.flavor.MimeType


def connect(address):
    local = uno.getComponentContext()
    resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
    for _ in range(1200):
        try:
            return resolver.resolve(f"uno:{address}StarOffice.ComponentContext")
        except NoConnectException:
            time.sleep(0.1)
    sys.exit("LibreOffice did not start.")


def main(profile):
    address = f"pipe,name=paste{time.time_ns()};urp;"
    flags = "--headless", f"--accept={address}", f"-env:UserInstallation={Path(profile).as_uri()}"
    office = subprocess.Popen(["soffice", *flags], stdout=subprocess.DEVNULL)
    desktop = connect(address).ServiceManager.createInstance("com.sun.star.frame.Desktop")
    try:
        book = desktop.loadComponentFromURL("private:factory/scalc", "_blank", 0, ())
        book.CurrentController.insertTransferable(Clipboard(sys.stdin.buffer.read()))
        used = book.Sheets[0].createCursor()
        used.gotoEndOfUsedArea(True)
        formulas = used.queryContentCells(16).Count  # the flag for formulas
        print(json.dumps({"cells": used.DataArray, "formulas": formulas}))
    finally:
        desktop.terminate()
        office.wait()


if __name__ == "__main__":
    main(sys.argv[1])
