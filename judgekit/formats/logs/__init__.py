"""Logs of evaluation frameworks, of users' own code and of judgekit."""
