# gpugate rollout --driver 580.95.05 --commands commands.yaml
# Slurm takes the nodes out of service, and Ansible changes their driver. Agents must have their
# nodes' Slurm names.
drain: ["{folder}/drain", "{reason}"]
resume: ["{folder}/resume"]
is_drained: ["{folder}/node-is", drained]
is_idle: ["{folder}/node-is", idle]
upgrade: &install
  - ansible-playbook
  - "{folder}/../ansible/driver.yaml"
  - --limit={nodes}
  - --extra-vars=driver={driver}
rollback: *install
