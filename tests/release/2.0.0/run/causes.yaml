# Why the agent fails. Give this file to later runs with --causes, and compare counts each cause.
# You can reword, add and delete causes. Keep the id of one that you rename; a new one needs none.
causes:
- name: Does it wrong
  definition: It gives cents for dollars.
  fix: Name the unit.
  id: ca57abd1c
# checksum: 8e106fe2e7593243
