package placeholder

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"wavetap/arrowout"
)

// Prefix returns DIRECTORY/FOLDER/NAME, with the placeholders in the directory and the name filled in. An absolute
// name replaces the directory.
func (p Process) Prefix(directory, folder, name string) string {
	directory, name = p.Expand(directory), strings.TrimSuffix(p.Expand(name), arrowout.Suffix)
	if filepath.IsAbs(name) {
		directory, name = filepath.Split(name)
	}
	return filepath.Join(directory, folder, name)
}

// Describe returns the placeholders' values for each of a trace's processes, all but Launched. The parent of this
// process counts as the command's parent, as it would under rocprofv3.
func Describe(rows []arrowout.Process) (all []Process) {
	byKey, passes := map[int64]arrowout.Process{}, 0
	for _, row := range rows {
		byKey[row.Process], passes = row, max(passes, int(row.PassIndex)+1)
	}
	for _, row := range rows {
		p := Process{
			Command: row.Command, PID: int(row.PID.Value), ParentPID: os.Getppid(), Host: row.Host.Value, Pass: int(row.PassIndex), Passes: passes,
		}
		if row.Rank.Valid {
			p.Rank = fmt.Sprint(row.Rank.Value)
		}
		// After an exec, a row's parent is the image that it replaced, which has the same pid. A parent has a lower key.
		for at := row; at.Parent.Valid && at.Parent.Value < at.Process; {
			at = byKey[at.Parent.Value]
			if at.PID.Valid && at.PID != row.PID {
				p.ParentPID = int(at.PID.Value)
				break
			}
		}
		all = append(all, p)
	}
	return all
}
