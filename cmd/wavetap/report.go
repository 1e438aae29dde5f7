package main

import (
	"fmt"
	"os"
	"strconv"
	"syscall"
)

// reportVariable names a descriptor on which the Python package learns how the start went, which the
// exit status cannot tell it: that is the command's. It gets one message, "started PID" or
// "failed STATUS TEXT".
const reportVariable = "WAVETAP_REPORT_FD"

var reportFile *os.File

func openReport() {
	if fd, err := strconv.Atoi(os.Getenv(reportVariable)); err == nil {
		syscall.CloseOnExec(fd)
		reportFile = os.NewFile(uintptr(fd), reportVariable)
		os.Unsetenv(reportVariable)
	}
}

// report sends the message, if someone still waits for one.
func report(words ...any) (sent bool) {
	if reportFile == nil {
		return false
	}
	fmt.Fprintln(reportFile, words...)
	reportFile.Close()
	reportFile = nil
	return true
}
