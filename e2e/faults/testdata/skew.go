// Package skew is the clock of a machine that is set wrong. The fault tests build it into a copy of Postern.
package skew

import (
	"os"
	"strconv"
	"time"
	"unsafe"
)

var hours, _ = strconv.Atoi(os.Getenv("FAULTS_SKEW_HOURS"))

// Now moves the wall clock alone. Time.Add would move the monotonic reading too, and with it every deadline.
func Now() time.Time {
	now := time.Now()
	// With a monotonic reading, a Time's first word holds the seconds from bit 30 on. buildSkewed checks the result.
	*(*int64)(unsafe.Pointer(&now)) += int64(hours) * 3600 << 30
	return now
}

// Since is time.Since.
func Since(t time.Time) time.Duration { return Now().Sub(t) }

// Until is time.Until.
func Until(t time.Time) time.Duration { return t.Sub(Now()) }
