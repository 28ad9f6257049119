"""The `nadya` command. Each subcommand imports only what it needs, since start-up is most of a short run."""
