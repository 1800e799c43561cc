package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/postern/postern/internal/node"
	"github.com/postern/postern/internal/wire"
)

// healthCommand reads the variables of serve, so in a container it needs no arguments.
type healthCommand struct {
	Host        string `env:"POSTERN_HOST,SURFACE_HOST" default:"127.0.0.1" help:"The address that the gateway listens on."`
	Port        uint16 `env:"POSTERN_PORT,SURFACE_PORT" default:"5219" help:"Its port."`
	OpsAddr     string `env:"POSTERN_OPS_ADDR" placeholder:"HOST:PORT" help:"Ask its ops listener instead."`
	TLSCertFile string `env:"POSTERN_TLS_CERT_FILE" placeholder:"FILE" help:"If set, ask over TLS."`
}

func (c *healthCommand) Run(ctx context.Context) error {
	address := "http://" + node.OwnAddr(c.Host, strconv.Itoa(int(c.Port)))
	if c.OpsAddr != "" {
		host, port, err := net.SplitHostPort(c.OpsAddr)
		if err != nil {
			return fmt.Errorf("--ops-addr: %w", err)
		}
		address = "http://" + node.OwnAddr(host, port)
	} else if c.TLSCertFile != "" {
		address = "https" + address[len("http"):]
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address+"/readyz", nil)
	if err != nil {
		return err
	}
	// The certificate is for the gateway's public name, and this call carries no secret.
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("not ready: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		_, err = fmt.Println("ready")
		return err
	}
	var answer struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	_ = wire.Decode(body, &answer)
	return fmt.Errorf("not ready: %s answered %d %q", address, response.StatusCode, answer.Error.Message)
}
