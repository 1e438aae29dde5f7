package driver

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"wavetap/vgpu/internal/memory"
)

// A link is a socket from shim/device.c. It carries one request at a time:
//
//	request: the ioctl's number (4 bytes), its argument
//	reply:   an errno (4 bytes), the argument if the ioctl returns it, a notice
//
// A notice is text for the process's stderr; the shim closes the link once it
// has printed it. Request 0 opens the driver: it brings the process's
// /proc/PID/mem, and the reply brings its GPU memory.
const (
	requestOpen    = 0
	noticeBytes    = 2048
	noticePatience = time.Second
)

// The fields of an ioctl's number, from asm-generic/ioctl.h.
const (
	iocSizeShift = 16
	iocSizeMask  = 1<<14 - 1
	iocRead      = 1 << 31
)

func (d *Driver) serve(link *net.UnixConn) {
	defer link.Close()
	pid, err := peer(link)
	if err != nil {
		return
	}
	in := make([]byte, 4+iocSizeMask)
	control := make([]byte, unix.CmsgSpace(4))
	for {
		n, controlBytes, _, _, err := link.ReadMsgUnix(in, control)
		if err != nil || n < 4 {
			return
		}
		if request := binary.NativeEndian.Uint32(in); request == requestOpen {
			reply, rights := d.serveOpen(pid, control[:controlBytes])
			_, _, err = link.WriteMsgUnix(reply, rights, nil)
		} else {
			err = d.serveIoctl(link, pid, request, in[4:n])
		}
		if err != nil {
			return
		}
	}
}

func peer(link *net.UnixConn) (pid int, err error) {
	raw, err := link.SyscallConn()
	if err != nil {
		return 0, err
	}
	var who *unix.Ucred
	failure := raw.Control(func(fd uintptr) {
		who, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err = errors.Join(failure, err); err != nil {
		return 0, err
	}
	return int(who.Pid), nil
}

func status(err error) []byte {
	errno, ok := errors.AsType[unix.Errno](err)
	if err != nil && !ok {
		errno = unix.EIO
	}
	return binary.NativeEndian.AppendUint32(nil, uint32(errno))
}

func (d *Driver) serveOpen(pid int, control []byte) (reply, rights []byte) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return status(unix.ENFILE), nil
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return status(unix.EINVAL), nil
	}
	p, err := d.open(pid, memory.Host{File: os.NewFile(uintptr(fds[0]), "process memory")})
	if err != nil {
		return status(err), nil
	}
	return status(nil), unix.UnixRights(int(p.space.File().Fd()))
}

// serveIoctl answers a request. An error is the end of the link.
func (d *Driver) serveIoctl(link *net.UnixConn, pid int, request uint32, argument []byte) error {
	p := d.process(pid)
	if p == nil || len(argument) != int(request>>iocSizeShift&iocSizeMask) {
		_, err := link.Write(status(unix.EBADF))
		return err
	}
	reply := status(p.ioctl(uint8(request), argument))
	if request&iocRead != 0 {
		reply = append(reply, argument...)
	}
	return p.withNotice(func(notice []byte) error {
		_, err := link.Write(append(reply, notice...))
		if err == nil && len(notice) > 0 {
			_ = link.SetReadDeadline(time.Now().Add(noticePatience))
			_, err = link.Read(make([]byte, 1))
		}
		return err
	})
}
