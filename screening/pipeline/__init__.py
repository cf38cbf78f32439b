"""The four steps (receive, analyse, report, deliver) and their two runners."""
