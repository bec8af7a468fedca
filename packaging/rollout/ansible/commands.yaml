# gpugate rollout --driver 580.95.05 --commands commands.yaml
# For machines with no scheduler. Agents must have their hosts' names in Ansible's inventory.
drain:
  # In the environment, because Ansible would read a variable's value as a template.
  - env
  - GPUGATE_REASON={reason}
  - ansible-playbook
  - "{folder}/service.yaml"
  - --limit={nodes}
  - --tags=drain
resume: [ansible-playbook, "{folder}/service.yaml", "--limit={nodes}", --tags=resume]
upgrade: &install
  - ansible-playbook
  - "{folder}/driver.yaml"
  - --limit={nodes}
  - --extra-vars=driver={driver}
rollback: *install
