# Keeps new logins off a machine, and leaves running work alone. With pam_nologin only root can log
# in meanwhile, so Ansible must connect as root.
- name: Take machines out of service, or return them
  hosts: all
  gather_facts: false
  vars:
    nologin_file: /etc/nologin
  tasks:
    - name: Refuse logins, and say why
      tags: [never, drain]
      ansible.builtin.copy:
        dest: "{{ nologin_file }}"
        content: "{{ lookup('ansible.builtin.env', 'GPUGATE_REASON') }}\n"
        mode: "0644"

    - name: Allow logins
      tags: [never, resume]
      ansible.builtin.file:
        path: "{{ nologin_file }}"
        state: absent
