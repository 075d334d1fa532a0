package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gitgrant/gitgrant/clients/cli"
	"github.com/gitgrant/gitgrant/clients/gitgrant/broker"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/safetext"
)

func brokerCommand() *cobra.Command {
	var name string
	// ofBroker adapts a command that works on the broker with --name, or else on that of the folder.
	ofBroker := func(use, short string, args cobra.PositionalArgs, run func(*cobra.Command, *broker.Broker, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: args, Hidden: short == "", RunE: func(cmd *cobra.Command, args []string) error {
			dir := "."
			if strings.HasSuffix(use, "[DIR]") && len(args) > 0 {
				dir = args[0]
			}
			b, err := broker.Find(name, dir)
			if err != nil {
				return err
			}
			return run(cmd, b, args)
		}}
	}
	group := cli.Group("broker", "Let a sandboxed agent commit and push as you, without your key", brokerStart(&name), brokerStatus(&name),
		ofBroker("stop [DIR]", "Stop a broker", cobra.MaximumNArgs(1), func(cmd *cobra.Command, b *broker.Broker, _ []string) error {
			if err := b.Stop(); err != nil {
				return err
			}
			return cli.Say(cmd, "The broker %s is stopped.", b.Name)
		}),
		ofBroker("call TOOL [JSON]", "Call a tool, as in: call git_add '{\"paths\":[\".\"]}'", cobra.RangeArgs(1, 2), callBroker),
		ofBroker("verify [DIR]", "Check that a broker answers, and refuses what it must", cobra.MaximumNArgs(1), verifyBroker),
		ofBroker("serve", "", cli.Args(0), func(cmd *cobra.Command, b *broker.Broker, _ []string) error { return b.Serve(cmd.Context()) }))
	group.PersistentFlags().StringVar(&name, "name", "", "the broker's name (default: that of its project's folder)")
	return group
}

func brokerStart(name *string) *cobra.Command {
	var o broker.Options
	var hooks bool
	cmd := &cobra.Command{
		Use:   "start [DIR]",
		Short: "Start the broker of a project",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.Dir, o.Name = append(args, ".")[0], *name; cmd.Flags().Changed("allow-project-hooks") {
				o.ProjectHooks = &hooks
			}
			s, err := broker.Start(cmd.Context(), o)
			if err != nil {
				return err
			}
			table := cli.NewTable(cmd.OutOrStdout())
			for _, change := range s.Accepted {
				table.Row("accepted:", change)
			}
			table.Row("broker:", s.Name+", "+s.How)
			table.Row("project:", s.Project.Dir)
			table.Row("url:", s.URL())
			table.Row("bearer token in:", s.TokenFile())
			if err := table.Flush(); s.Refusing == nil {
				return err
			}
			return fmt.Errorf("the broker runs, but refuses every call: %w", s.Refusing)
		},
	}
	cmd.Flags().IntVar(&o.Port, "port", 0, "the loopback port (default: 3015, or the next free one)")
	cmd.Flags().BoolVar(&o.Accept, "accept", false, "accept what has changed in the project's config, hooks and remotes")
	cmd.Flags().BoolVar(&hooks, "allow-project-hooks", false, "let hooks and filters run the project's files; the agent can then run code as you")
	return cmd
}

func brokerStatus(name *string) *cobra.Command {
	type status struct {
		Name      string `json:"name"`
		Running   bool   `json:"running"`
		URL       string `json:"url"`
		Project   string `json:"project"`
		TokenFile string `json:"token_file"`
		Problem   string `json:"problem,omitempty"`
	}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List the brokers",
		Args:  cli.Args(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			brokers, err := broker.All()
			if err != nil {
				return err
			}
			list, table := []status{}, cli.NewTable(cmd.OutOrStdout(), "NAME", "STATE", "URL", "PROJECT", "PROBLEM")
			for _, b := range slices.DeleteFunc(brokers, func(b *broker.Broker) bool { return *name != "" && !strings.EqualFold(b.Name, *name) }) {
				s := status{b.Name, b.Running(), b.URL(), b.Project.Dir, b.TokenFile(), ""}
				if err := b.Project.Check(cmd.Context()); err != nil {
					s.Problem = err.Error()
				}
				if list = append(list, s); !asJSON {
					table.Row(s.Name, map[bool]string{true: "running", false: "stopped"}[s.Running], s.URL, s.Project, s.Problem)
				}
			}
			if asJSON {
				return cli.JSON(cmd.OutOrStdout(), list)
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func callBroker(cmd *cobra.Command, b *broker.Broker, args []string) error {
	input := json.RawMessage(append(args, "{}")[1])
	if !json.Valid(input) {
		return errors.New(`the tool's arguments are one JSON object, such as '{"message":"Fix it"}'`)
	}
	out, err := b.Call(cmd.Context(), args[0], input)
	if err == nil {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), safetext.Block(strings.TrimSuffix(out, "\n")))
	}
	return err
}

func verifyBroker(cmd *cobra.Command, b *broker.Broker, _ []string) error {
	for _, probe := range broker.Probes {
		_, err := b.Call(cmd.Context(), probe.Tool, json.RawMessage(probe.Args))
		_, refused := refusal.As(err)
		outcome := "works"
		switch {
		case probe.MustFail && err == nil:
			return fmt.Errorf("%s %s succeeded, and must not; stop the broker", probe.Tool, probe.Args)
		case probe.MustFail && refused:
			outcome = "is refused"
		case err != nil:
			return fmt.Errorf("%s: %w", probe.Tool, err)
		}
		if err := cli.Say(cmd, "ok: %s %s %s", probe.Tool, probe.Args, outcome); err != nil {
			return err
		}
	}
	return nil
}
