// Command wavetap-agent is built with -buildmode=c-shared into the library that the probe loads.
package main

import _ "wavetap/core/agent/entry" // It is all that the library exports.

func main() {}
