package bus

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/events"
)

// PasswordVariable is where an external server finds the password of Postern's own user.
const PasswordVariable = "POSTERN_NATS_PASSWORD"

// APIPrefix is where a consumer finds JetStream. On $JS.API its own account would answer.
const APIPrefix = "postern.js"

// account holds the streams and the services' own subjects.
const account = "POSTERN"

// Accounts writes the part of an external nats-server's configuration that admits Postern and the consumers.
func Accounts(consumers []*config.Consumer) string {
	return accounts(soleUser("password: $"+PasswordVariable), consumers)
}

func soleUser(login string) string { return fmt.Sprintf("{user: %q, %s}", config.NATSUser, login) }

// accounts gives each consumer an account of its own, because permissions alone do not hold JetStream: it delivers
// to whatever reply subject a request names, so in a shared account a consumer could have it publish anywhere.
// No consumer may create a durable either, since it would choose where that delivers. Postern creates them.
func accounts(users string, consumers []*config.Consumer) string {
	var names []string
	for _, consumer := range consumers {
		names = append(names, accountOf(consumer))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "accounts {\n  %s {\n    jetstream: enabled\n    users: [%s]\n", account, users)
	if len(consumers) > 0 {
		out.WriteString("    exports: [\n")
		for _, family := range events.Families {
			fmt.Fprintf(&out, "      {stream: %q, accounts: %s}\n", family.Prefix()+">", list(names, ""))
		}
		for _, subject := range []string{"$JS.API.CONSUMER.INFO.>", "$JS.API.CONSUMER.MSG.NEXT.>", "$JS.ACK.>"} {
			fmt.Fprintf(&out, "      {service: %q, response_type: stream, accounts: %s}\n", subject, list(names, ""))
		}
		out.WriteString("    ]\n")
	}
	out.WriteString("  }\n")
	for _, consumer := range consumers {
		writeConsumer(&out, consumer)
	}
	return out.String() + "}\n"
}

func writeConsumer(out *strings.Builder, consumer *config.Consumer) {
	var live, requests, imports []string
	for _, family := range events.Families {
		live = append(live, filter(family, consumer))
		imports = append(imports, fmt.Sprintf("{stream: {account: %s, subject: %q}}", account, filter(family, consumer)))
		if family.Stream != "" {
			durable := family.Stream + "." + consumer.Name
			for _, call := range []string{".CONSUMER.INFO." + durable, ".CONSUMER.MSG.NEXT." + durable} {
				requests = append(requests, APIPrefix+call)
				imports = append(imports, fmt.Sprintf("{service: {account: %s, subject: %q}, to: %q}", account, "$JS.API"+call, APIPrefix+call))
			}
			// Acknowledgements have an old form of exactly nine tokens, and a new one of eleven or more.
			for _, ack := range []string{"$JS.ACK." + durable + ".*.*.*.*.*", "$JS.ACK.*.*." + durable + ".*.*.*.*.>"} {
				requests = append(requests, ack)
				imports = append(imports, fmt.Sprintf("{service: {account: %s, subject: %q}}", account, ack))
			}
		}
	}
	fmt.Fprintf(out, `  %s {
    limits: {max_connections: 64, max_subscriptions: 1024, max_payload: 4096}
    users: [{
      user: %q
      password: %q
      permissions: {
        subscribe: %s
        publish: %s
      }
    }]
    imports: [
      %s
    ]
  }
`, accountOf(consumer), consumer.Name, consumer.Bcrypt, list(append(live, "_INBOX.>"), "        "), list(requests, "        "), strings.Join(imports, "\n      "))
}

func accountOf(consumer *config.Consumer) string { return account + "_CONSUMER_" + consumer.Name }

// filter is the subject of all that a consumer may read of a family.
func filter(family events.Family, consumer *config.Consumer) string {
	if consumer.User == config.EveryUser {
		return family.Prefix() + events.Escape(consumer.Tenant) + ".>"
	}
	return family.Subject(consumer.Tenant, consumer.User, ">")
}

// list writes strings on one line, or with an indent on one each.
func list(items []string, indent string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	if indent == "" {
		return "[" + strings.Join(quoted, ", ") + "]"
	}
	return "[\n  " + indent + strings.Join(quoted, "\n  "+indent) + "\n" + indent + "]"
}
